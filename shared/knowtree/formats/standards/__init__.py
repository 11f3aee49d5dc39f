"""Other systems' events and question banks, mapped onto the contracts."""
