"""The laws of docs/books.md. Law 0 is the promise that came before them."""
