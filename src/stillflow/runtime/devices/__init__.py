"""The devices of this process, and how JAX is started for them."""
