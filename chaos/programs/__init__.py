"""What runs in the rig's child processes."""
