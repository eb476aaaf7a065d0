from tests.lab.releases.steps import saga

Versioned = saga("versioned", "a", "b", "c")
Inserted = saga("inserted", "a", "b", "c")
Renamed = saga("renamed", "a", "b", "c")
Removed = saga("removed", "a", "b", "c")
