"""What a protein and a template are: readers, descriptors, models and the HDF5 store."""
