//! Compares this crate with the `helm` on PATH, on tables and on seeded random cases.

#[cfg(test)]
mod generate;
#[cfg(test)]
mod helm;
#[cfg(test)]
mod limits;
#[cfg(test)]
mod nodes;
#[cfg(test)]
mod numbers;
#[cfg(test)]
mod reading;
#[cfg(test)]
mod structs;
#[cfg(test)]
mod writing;
