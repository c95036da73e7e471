"""Dealings with gateways: charges, hosted pages, refunds and the gateways' own news."""
