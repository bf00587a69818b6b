"""Join, windows and alerts: events and a time go in, snapshots come out.

Nothing here reads a clock or opens a file or a socket.
"""
