from worthit.testing import parametrize_with_checks


@parametrize_with_checks("optimizer", "rmsprop", "armijo", "svrg")
def test_conforms(plugin, check):
    check(plugin)
