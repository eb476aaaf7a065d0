"""All that knows the core: its plans, states, triggers and effects, in the world's words."""
