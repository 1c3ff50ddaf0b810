"""The places where the operator tests run: back ends, instruction sets and libraries."""
