"""A module for each library, with what takes more than a row of a table. Each loads on first use."""
