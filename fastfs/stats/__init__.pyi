from .classical import acceptance_interval as acceptance_interval
from .classical import t_test as t_test
from .classical import z_test as z_test
from .pooling import pool as pool
