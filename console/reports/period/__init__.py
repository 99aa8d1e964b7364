"""The report on a period: the handover between shifts, and the first draft of a postmortem.

`building` makes one `Report`, which is the JSON. `layout` puts that into words, for the page and for `markdown` alike.
"""
