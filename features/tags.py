"""Finds the tags that cloning leaves on a protein, and that unrelated proteins share."""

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


def find_tags(sequence: str) -> list[slice]:
    """Runs of motifs, with the spacers between them."""
    tags: list[slice] = []
    for motif in _MOTIF.finditer(sequence):
        runs_on = tags and motif.start() - tags[-1].stop <= _LONGEST_SPACER
        tags.append(slice(tags.pop().start if runs_on else motif.start(), motif.end()))
    return tags


def untagged(sequence: str) -> range:
    """The positions between the tags at the two ends."""
    start, stop = 0, len(sequence)
    for tag in find_tags(sequence):
        if tag.start <= _LONGEST_SPACER:
            start = tag.stop
        elif len(sequence) - tag.stop <= _LONGEST_SPACER:
            stop = tag.start
    return range(start, stop)
