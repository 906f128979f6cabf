"""Cautions about a plan: what else in the account would act on its tags, or refuse them."""
