import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from worthit.training.blas import one_blas_thread


def threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_the_limit_lasts_until_the_last_user_ends_in_any_order():
    with threadpool_limits(2, "blas"):
        before = threads()
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert not before or 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == before
