"""What a span sounds like, as functions of its frames. The prefilter and the plugins share them."""
