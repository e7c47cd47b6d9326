"""The figures of ``CARPosterior.plot``. Matplotlib and pandas are imported only to draw one."""
