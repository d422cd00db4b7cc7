"""A laboratory's paperwork: reagent lots, freezer logs, calibration chains and purchase mandates."""
