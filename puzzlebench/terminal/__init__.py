"""Results as text for people: tables for the terminal, and for Markdown and LaTeX documents."""
