"""Having a model write an environment: records, tools, tasks, references and mutations, each checked."""
