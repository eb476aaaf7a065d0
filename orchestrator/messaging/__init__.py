"""Events and commands between services. Nothing here needs the saga database."""
