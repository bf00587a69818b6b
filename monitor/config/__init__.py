"""The config file: its schema, how it is read, and the engine settings that it stands for."""
