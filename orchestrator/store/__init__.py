"""Every query, a file per table. Plain SQL, so it loads before the apps are ready."""
