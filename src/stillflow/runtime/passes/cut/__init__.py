"""The pass that cuts code into segments."""
