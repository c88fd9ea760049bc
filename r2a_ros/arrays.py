"""Names for the array types that cross module boundaries."""

import numpy as np
from numpy.typing import NDArray

# NumPy 1.21, which Humble has, cannot subscript its number types.
Floats = NDArray[np.floating]
Indices = NDArray[np.integer]
Image = NDArray[np.uint8]
"""RGB, (height, width, 3)."""
