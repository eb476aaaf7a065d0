from tests.lab.releases.steps import saga

saga("versioned", "a", "b", "c")
saga("versioned", "a", "new", "b", "c", version=2)

# These change their steps and keep their version.
saga("inserted", "a", "new", "b", "c")
saga("renamed", "a", "new", "c")
saga("removed", "a", "c")
