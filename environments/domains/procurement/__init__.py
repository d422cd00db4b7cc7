"""A public buyer: awarding lots, screening the owners of suppliers, and ordering under a framework."""
