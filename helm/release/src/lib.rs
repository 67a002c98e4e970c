//! Installs, upgrades, tests, rolls back and removes Helm releases.
