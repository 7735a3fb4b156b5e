"""Typed columns: inferring them at training, and conforming rows to them afterwards."""
