"""MLlib's implicit ALS with 10 iterations, for spark-submit: als.py INPUT OUTPUT RANK."""

import sys

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

cells = SparkSession.builder.getOrCreate().read.parquet(sys.argv[1])
ratings = cells.selectExpr("int(row) AS user", "int(col) AS item", "1F AS rating")
model = ALS(rank=int(sys.argv[3]), maxIter=10, implicitPrefs=True, seed=0).fit(ratings)
model.userFactors.write.parquet(sys.argv[2])
