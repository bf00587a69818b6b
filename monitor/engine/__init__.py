"""Join, windows and alerts: events and a time go in, snapshots come out.

Nothing here reads a clock or opens a file or a socket. Times are microseconds since 1970. An event
has two of them:

time    its own, which decides what it means.
seen    the watermark at which it entered the join. That is its own time, unless it came behind the
        watermark. Deadlines go by this one.

A label's `delay` is the difference of the first, and what it `waited` that of the second.
"""
