"""EvDTree (Gelly, Chiche and Gracy, 2005): substitution profiles that depend on structure."""
