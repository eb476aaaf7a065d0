"""Running user code on supervised threads: for steps, event handlers and commands alike."""
