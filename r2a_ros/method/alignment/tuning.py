"""The tuning of image alignment, and of the check for blind cameras."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AlignmentTuning:
    """Colours are in grey levels from 0 to 255, and lengths in pixels of a thumbnail."""

    # Reference views
    thumbnail_width: int = 128
    """Enough to show the fixtures' edges, and cheap to compare at each policy call."""
    min_images: int = 5
    """First images needed for a view. The median of fewer would keep the task's objects."""
    colour_tolerance: float = 16.0
    """Colours nearer than this in every channel count as one, which absorbs noise and compression."""
    fixed_share: float = 0.3
    """A camera is fixed if this share of its pixels stays alike throughout. A wrist camera's do not."""
    surface_share: float = 0.05
    """A colour that covers this share of the image, such as a table's, is a surface and no object."""
    max_surfaces: int = 8
    """In one view. It bounds the work on a cluttered scene."""
    max_colours: int = 24
    """Object colours in one view, likewise."""
    speck_pixels: int = 3
    """This many pixels may be noise. It takes more to show a colour or an edge."""

    # Fitting
    blur_sigmas: tuple[float, float, float] = (4.0, 2.0, 1.0)
    """A warp is fitted from coarse to fine, so that a large move is still found."""
    warp_stiffness: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0)
    """The penalty on each parameter of a warp. Shift, zoom and rotation are free. Stretch and perspective are not,
    since few edges pin them down."""
    min_edge_pixels: int = 50
    """Fewer do not determine a warp's eight parameters."""
    gain_range: tuple[float, float] = (0.25, 8.0)
    """A relight's least and greatest gain. Beyond these an image is clipped, or mostly noise."""
    min_contrast_share: float = 0.5
    """An edge is hidden if clipping leaves less than this share of its contrast."""

    # Choosing
    trigger_ratio: float = 1.25
    """An image is left alone up to this multiple of a demonstration's residual, so familiar ones pass."""
    min_explained_share: float = 0.5
    """It is also left alone unless adjusting removes this share of the excess. It may show another scene."""
    relight_ratio: float = 0.9
    """A relight may leave this share of the residual at most, since any fit gains a little by chance."""
    warp_ratio: float = 0.7
    """A warp may leave this share of the pixel errors at most, on the arms and on the fixtures alike."""

    # Blind cameras
    monitor_size: tuple[int, int] = (32, 24)
    """The width and height at which images are checked, which averages out sensor noise."""
    black_level: int = 12
    """A covered sensor stays below this once its noise is averaged out."""
    flat_range: int = 2
    """No sensor's pixels all lie within this many levels, even on a plain surface."""
    blank_contrast_share: float = 0.05
    """A fixed camera is blank below this share of its demonstrated contrast. A dim room keeps more."""
    moved_rad: float = 0.1
    """A camera that sends the very same picture for joint positions this far apart is not filming."""
    remembered_images: int = 256
    """Checksums kept, so that a driver that cycles through old frames is noticed too."""
    match_correlation: float = 0.7
    """The correlation at which an image shows a reference view, though objects and arms have moved."""
    swap_margin: float = 0.3
    """The lead over its own view that makes a swap, so that two cameras with like views make none."""


ALIGNMENT = AlignmentTuning()
