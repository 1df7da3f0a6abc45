"""Would a commit that was acknowledged survive a failure?"""
