"""Finds the tags that cloning leaves on a protein's ends, and that unrelated proteins share."""

import re

_MOTIF = re.compile(
    "H{5,}"
    # Sites for thrombin, TEV, 3C, enterokinase and factor Xa.
    "|LVPRGS|ENLYFQ|LEVLFQGP|DDDDK|SSGH?IEGR"
    # The T7, S, Strep, FLAG, myc, V5, HA and Avi tags.
    "|ASMTGGQQMG|KETAAAKFERQHMDS|WSHPQFEK|DYKDDDDK|DYKDHD|EQKLISEEDL|GKPIPNPLLGLDST"
    "|YPYDVPDYA|GLNDIFEAQKIEWHE"
)
_LONGEST_SPACER = 12


def untagged(sequence: str) -> range:
    """The positions between the tags. A tag is a run of motifs that begins at either end."""
    motifs = [match.span() for match in _MOTIF.finditer(sequence)]
    start, stop = 0, len(sequence)
    for first, last in motifs:
        if first - start <= _LONGEST_SPACER:
            start = last
    for first, last in reversed(motifs):
        if first >= start and stop - last <= _LONGEST_SPACER:
            stop = first
    return range(start, stop)
