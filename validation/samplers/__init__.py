"""The suite that tries a whole sampler on known posteriors."""
