"""A log as web pages. They are made from its events alone: no environment's or harness's code runs."""
