"""Each operator's Op. They lie below the back ends, whose tables name them."""
