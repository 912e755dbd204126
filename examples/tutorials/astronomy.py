# %% [markdown]
# # Odd stars, once temperature and dust are taken out
#
# A star's colours are mostly set by its temperature and by the dust in front of it. This removes both, and asks what
# is left. The catalogue is simulated here, so the answers are known. Each `# %%` starts a cell in VS Code and Jupytext.
# It needs astropy.

# %%
import numpy as np
from astropy.table import Table

import unsee

rng, count = np.random.default_rng(0), 8000
wavelengths = np.array([355, 477, 623, 763, 913, 1235])  # nm: u, g, r, i, z, J


def black_body(kelvin):
    return wavelengths**-3.0 / np.expm1(1.4388e7 / (wavelengths * np.reshape(kelvin, (-1, 1))))


teff, dust, feh = rng.uniform(4000, 7500, count), rng.exponential(0.05, count), rng.normal(-0.5, 0.4, count)
flux = black_body(teff)
has_companion = np.arange(count) % 400 == 0  # Twenty stars hide a hot white dwarf.
flux[has_companion] += 0.5 * flux[has_companion, :1] * black_body(30_000) / black_body(30_000)[0, 0]
magnitudes = -2.5 * np.log10(flux) + 1700 * np.outer(dust, 1 / wavelengths) + rng.normal(0, 0.015, flux.shape)
magnitudes[:, 0] += 0.12 * feh  # Metals absorb in the ultraviolet.
stars = Table(-np.diff(magnitudes), names=["u_g", "g_r", "r_i", "i_z", "z_J"])
stars.add_columns([10**18 + np.arange(count), teff, dust, feh], names=["source_id", "teff", "dust", "feh"])

# %% [markdown]
# `discover` fits both models. In a notebook, its result shows the report.

# %%
found = unsee.discover(stars, known=["teff", "dust"], features="?_?")
print(found)

# %% [markdown]
# The audit says that temperature and dust are gone, and that the residual still predicts `feh`, which no model saw.
# That is the loop: name what is left, and remove that too.

# %%
found = unsee.discover(stars, known=["teff", "dust", "feh"], features="?_?", output="stars")
ranking = np.argsort(found.scores["rank"])
binaries_found = has_companion[ranking[:25]].sum()
print(f"{binaries_found} of the 20 companions are among the 25 strangest stars.")
print(found.scores[ranking[:5]]["source_id", "p_value", "drivers"])

# %% [markdown]
# The eraser also says what each star would look like with no dust in front of it.

# %%
clear = found.eraser.edit(stars, {"dust": 0})
print(f"Dust reddens g - r by {np.polyfit(dust, stars['g_r'] - clear['g_r'], 1)[0]:.2f} per unit; the truth is 0.84.")
