import numpy as np
import pytest
from scipy import sparse


@pytest.fixture(params=[np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def layout(request):
    return request.param
