"""World models that outlive their run: learned once, stored, and used for other tasks."""
