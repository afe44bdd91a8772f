"""The controller and the strategies that need a tabular world model."""
