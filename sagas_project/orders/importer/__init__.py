"""Reads order files in the layout of the UCI Online Retail data set. It needs no database."""

from sagas_project.orders.importer.invoices import OrderFile, read_orders
from sagas_project.orders.importer.table import BadFile

__all__ = ["BadFile", "OrderFile", "read_orders"]
