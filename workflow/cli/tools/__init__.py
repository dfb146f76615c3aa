"""The commands for samplers, saved fits and look-up."""
