"""The page on which results are seen and heard: as one offline file, or in front of the server."""
