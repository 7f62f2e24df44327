"""What surrounds each residue of a structure, in the terms that EvDTree splits on."""
