"""Motifs that tell families of sequences apart (Saidi, Maddouri and Mephu Nguifo, 2010)."""
