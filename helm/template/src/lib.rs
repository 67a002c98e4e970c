//! Go's text/template with Sprig and Helm's functions.
