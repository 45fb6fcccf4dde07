"""The benchmark's jobs as aggregation pipelines. Each gives `{_id, value}` or `{_id, ...}`."""

from typing import Any

_SPENT = {"$multiply": ["$quantity", "$price"]}

#: The server's default engine takes four to six times as long over these as its classic one.
FASTER_ON_THE_CLASSIC_ENGINE = {"customers", "join", "median"}


def _nearest_ten(field: str) -> dict[str, Any]:
    # $round would take halves to the even side, and JavaScript takes them up.
    return {"$multiply": [{"$floor": {"$add": [{"$divide": [field, 10]}, 0.5]}}, 10]}


PIPELINES: dict[str, list[dict[str, Any]]] = {
    "geo": [
        {"$unwind": "$entities"},
        {"$match": {"entities.type": "Keyword", "entities.sentiment": {"$ne": None}}},
        {
            "$group": {
                "_id": {"lat": _nearest_ten("$docGeo.lat"), "lon": _nearest_ten("$docGeo.lon")},
                "sentiment": {"$sum": "$entities.sentiment"},
                "count": {"$sum": 1},
            }
        },
    ],
    "words": [
        {"$project": {"word": {"$split": ["$title", " "]}}},
        {"$unwind": "$word"},
        {"$group": {"_id": "$word", "value": {"$sum": 1}}},
    ],
    "entities": [
        {"$unwind": "$entities"},
        {
            "$group": {
                "_id": {"name": "$entities.name", "tagged": {"$in": ["$entities.name", "$tags"]}},
                "value": {"$sum": "$entities.frequency"},
            }
        },
    ],
    "customers": [
        {"$group": {"_id": "$customer", "orders": {"$sum": 1}, "spent": {"$sum": _SPENT}}}
    ],
    "hot_key": [{"$group": {"_id": "items", "value": {"$sum": "$quantity"}}}],
    # Grouping first leaves one lookup for each product, not for each order.
    "join": [
        {"$group": {"_id": "$sku", "spent": {"$sum": _SPENT}}},
        {"$lookup": {"from": "products", "localField": "_id", "foreignField": "_id", "as": "of"}},
        {"$group": {"_id": {"$first": "$of.category"}, "value": {"$sum": "$spent"}}},
    ],
    "median": [
        {"$group": {"_id": "$sku", "prices": {"$push": "$price"}}},
        {
            "$project": {
                "value": {
                    "$arrayElemAt": [
                        {"$sortArray": {"input": "$prices", "sortBy": 1}},
                        {"$floor": {"$divide": [{"$size": "$prices"}, 2]}},
                    ]
                }
            }
        },
    ],
}
