"""Files to channels, and what each channel has said."""
