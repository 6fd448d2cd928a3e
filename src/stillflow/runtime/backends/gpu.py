"""GPUs, where XLA calls the maker's own libraries for products and convolutions."""

from stillflow.runtime.backends.backend import TUNED_PASSES, Backend

GPU = Backend("gpu", TUNED_PASSES)
