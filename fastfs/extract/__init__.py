"""Feature extraction: linear projections of data that may be wide, sparse or on disk."""

from fastfs.extract.supervised import LDA, MMC, OrthogonalCentroid
from fastfs.extract.unsupervised import ICA, PCA
from fastfs.extract.words import WordCounter

__all__ = ["ICA", "LDA", "MMC", "PCA", "OrthogonalCentroid", "WordCounter"]
