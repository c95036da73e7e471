"""Magento 2, through its REST API V1."""
