"""The built-in recommenders."""

from worthit import hookimpl
from worthit_plugins.recommender.als import Als
from worthit_plugins.recommender.bayesian import Bayesian
from worthit_plugins.recommender.content import ContentBased
from worthit_plugins.recommender.joint import Joint
from worthit_plugins.recommender.neighbours import Neighbours
from worthit_plugins.recommender.popular import BestSellers, BuyAgain, Popular


@hookimpl
def register_recommenders() -> list[type]:
    return [Bayesian, Als, Joint, ContentBased, Neighbours, Popular, BestSellers, BuyAgain]
