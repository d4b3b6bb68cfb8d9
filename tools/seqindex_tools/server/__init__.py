"""The HTTP API behind `seqindex serve`.

A request passes `guard`, reaches its route in `app`, and waits in `pool` for a worker process, which runs
one of the functions in `jobs`. Only the workers open the index or decode an upload.
"""
